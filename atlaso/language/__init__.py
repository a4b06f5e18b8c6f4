"""How people and programs word things: terms, sentences, statements, prompts, commands and their failures."""
