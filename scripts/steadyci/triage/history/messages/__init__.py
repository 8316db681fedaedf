"""What a failure said: the reports of test runners, and the meaning of their words and numbers."""
