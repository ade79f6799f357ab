"""Free questions on a released coreset. Nothing here touches raw data."""
