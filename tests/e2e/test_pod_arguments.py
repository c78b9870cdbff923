"""A pod template's arguments, on a real Kubernetes."""
from harness.engines import TOOLS
from harness.pipelines import run, said


def test_the_workspace_is_in_memory_and_also_at_a_containers_working_directory(server, pods):
    pods.serve(server)
    tools = f"containerTemplate(name: 'tools', image: '{TOOLS}', command: 'sleep 99d', workingDir: '/home/ci')"
    script = 'echo x >a; echo "> $(cat /home/ci${PWD#/varroa}/a) $(grep " /varroa " /proc/mounts | cut -d" " -f3)"'
    text = f"""podTemplate(workspaceVolume: emptyDirWorkspaceVolume(memory: true), containers: [{tools}]) {{
                   node(POD_LABEL) {{ container('tools') {{ sh '{script}' }} }}
               }}"""
    assert said(run(server, text).stdout) == ["x tmpfs"]
