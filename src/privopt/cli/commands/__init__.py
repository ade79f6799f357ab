"""The commands, a file for each group. app.py lists them."""
