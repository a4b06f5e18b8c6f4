"""What happens when a host calls a hook. Standard library only, and the entry imports next to nothing."""

# The hosts' names for the event. With no daemon and no binding rule, there is nothing to do for it.
BEFORE_A_TOOL = ("PreToolUse", "preToolUse", "BeforeTool", "beforeTool", "tool.execute.before")
