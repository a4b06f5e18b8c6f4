from atlaso.cli import main

main()
