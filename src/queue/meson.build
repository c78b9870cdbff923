sources += files(
  'estimate.c',
  'schedule.c',
  'wait_reason.c',
)
