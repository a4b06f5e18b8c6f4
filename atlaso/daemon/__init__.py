"""The one background process of a data folder. It makes hooks fast, and holds the tokens and the embedded brain."""
