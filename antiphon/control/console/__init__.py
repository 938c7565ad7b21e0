"""What the console does: signing people in, managing members, and editing agents as drafts."""
