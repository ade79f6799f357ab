"""What each builder releases, and the intervals that it gives. All of it is public."""
