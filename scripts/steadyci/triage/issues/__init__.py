"""The issues that open and close themselves: for a broken default branch, and for a refused runner."""
