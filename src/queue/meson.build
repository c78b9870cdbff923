sources += files(
  'schedule.c',
  'wait_reason.c',
)
