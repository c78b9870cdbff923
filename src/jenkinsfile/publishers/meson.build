sources += files(
  'analysers.c',
  'coverage.c',
  'gates.c',
  'issues.c',
  'xunit.c',
)
