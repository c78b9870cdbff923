subdir('core')
subdir('auth')
subdir('fleet')
subdir('runs')
subdir('jobs')
subdir('pipelines')
subdir('kubesync')
subdir('jenkins')
subdir('gitlab')
subdir('stats')
subdir('api')

sources += files(
  'operator.c',
  'reconcile.c',
)
