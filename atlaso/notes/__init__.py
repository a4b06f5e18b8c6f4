"""All that writes a note: the user's explicit statements, the session writer, `remember` and imports."""
