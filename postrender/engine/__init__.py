"""One render, a batch of builds, and the image inventory."""
