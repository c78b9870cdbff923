sources += files(
  'agent.c',
  'check.c',
  'check_steps.c',
  'declarative.c',
  'directives.c',
  'environment.c',
  'matrix.c',
  'post.c',
  'when.c',
)
