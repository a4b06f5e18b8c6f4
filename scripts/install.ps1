# Installs or upgrades atlaso from this checkout, then runs `atlaso setup`.
# Usage: powershell -ExecutionPolicy Bypass -File scripts\install.ps1 [options of atlaso setup]

# Each is tried, because Windows has a python.exe that only opens the Store.
foreach ($python in 'py', 'python', 'python3') {
    if (Get-Command $python -CommandType Application -ErrorAction SilentlyContinue) {
        & $python -c 'import sys; sys.exit(sys.version_info < (3, 8))' 2>$null
        if ($LASTEXITCODE -eq 0) {
            & $python (Join-Path $PSScriptRoot 'install.py') @args
            exit $LASTEXITCODE
        }
    }
}
[Console]::Error.WriteLine('install: Python was not found; run "winget install Python.Python.3.13", then open a new terminal')
exit 1
