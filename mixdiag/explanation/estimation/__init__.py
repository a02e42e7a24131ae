"""The posterior of IE-HO-DINA, and draws from it."""
