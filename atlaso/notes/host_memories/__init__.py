"""The notes that Claude Code, Codex, Gemini CLI and Qwen Code write for themselves. Their files are only read."""
