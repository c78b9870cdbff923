sources += files(
  'docker_container.c',
  'docker_engine.c',
  'docker_image.c',
  'docker_link.c',
  'docker_sweep.c',
  'inbound.c',
  'link.c',
  'machine.c',
  'marks.c',
  'shell.c',
  'ssh_link.c',
  'ssh_login.c',
  'step.c',
  'tunnel.c',
  'wire.c',
)

# posix.sh is sent to every node, so it is built in as a C string.
script = import('fs').read('posix.sh').replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
configure_file(output: 'posix_script.h', configuration: {'VR_POSIX_SCRIPT': '"' + script + '"'})
generated_headers = include_directories('.')
