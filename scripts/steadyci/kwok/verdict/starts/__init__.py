"""The checks of whether a placed pod can start, and be reached. They read templates, and need no pod."""
