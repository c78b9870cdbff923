sources += files(
  'controller_plan.c',
  'controller_runs.c',
  'controllers.c',
  'engine.c',
)
