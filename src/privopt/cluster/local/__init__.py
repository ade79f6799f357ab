"""The local model. Its public names are in `privopt.local`."""
