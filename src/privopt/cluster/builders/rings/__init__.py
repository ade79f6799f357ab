"""The private coreset of Feldman, Fiat, Kaplan and Nissim. `privopt.rings` offers its parts."""
