sources += files(
  'assignment.c',
  'attempt_result.c',
)
