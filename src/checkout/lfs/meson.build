sources += files(
  'cache.c',
  'calls.c',
  'config.c',
  'download.c',
  'filter.c',
  'pointer.c',
  'server.c',
)

script = import('fs').read('filter.sh').replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
configure_file(output: 'filter_script.h', configuration: {'VR_LFS_FILTER_SCRIPT': '"' + script + '"'})
