"""What commands share: options, output, and the care of files and of paid releases."""
