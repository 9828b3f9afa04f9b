"""One module or folder for each feature. No feature imports another, and `wiring.FEATURES` lists them all."""
