"""The clusters that cases take turns on: our own control plane, or the user's."""
