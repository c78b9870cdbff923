subdir('core')
subdir('runners')
subdir('clouds')
subdir('source')
subdir('attempt')
subdir('caches')
subdir('command')
subdir('pipeline')

sources += files(
  'cell.c',
  'routes.c',
  'status.c',
)
