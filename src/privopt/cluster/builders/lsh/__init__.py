"""Kaplan and Stemmer's private k-means and k-median, whole and in parts."""
