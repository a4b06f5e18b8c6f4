"""Who is asking: users, their devices, and a token for each tool. All of it lives in the database."""
