sources += files(
  'agent.c',
  'children.c',
  'session.c',
)
