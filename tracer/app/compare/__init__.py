"""`hushlight compare`: denoisers on the same samples, scored against a converged reference."""
