# @package callbacks
# Runs callbacks.command.command when the run ends, with the event as JSON on its input.
command:
  command: ???
