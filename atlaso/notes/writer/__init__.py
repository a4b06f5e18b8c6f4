"""The session writer: a language model reads chats and tidies notes, and the client checks all that it answers."""
