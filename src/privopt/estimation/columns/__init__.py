"""What releases from a table share: finding the bins and labels of its columns."""
