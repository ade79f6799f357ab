"""The words that tell each group of texts from the others."""
