"""Shows failed jobs as tables, as a page and as the text of a comment. It fetches nothing."""
