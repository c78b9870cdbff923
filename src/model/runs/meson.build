sources += files(
  'result.c',
  'run.c',
  'run_spec.c',
  'run_status.c',
  'trigger.c',
)
