// Varroa's fence: a build may use a node only if the node's one reserved label is that of the build's team.
// It runs at start-up. The operator sends it again, and applies no node until it has printed its marker.
import hudson.model.Node
import hudson.model.Queue
import hudson.model.queue.CauseOfBlockage
import hudson.model.queue.QueueTaskDispatcher
import hudson.model.queue.Tasks
import jenkins.model.Jenkins

class VarroaRefusal extends CauseOfBlockage {
    String reason

    @Override
    String getShortDescription() {
        reason
    }
}

class VarroaFence extends QueueTaskDispatcher {
    static final String RESERVED = 'varroa-tenant-'

    static CauseOfBlockage refuse(String reason) {
        new VarroaRefusal(reason: reason)
    }

    // The top folder of the task's job, or null.
    static String teamOf(Queue.Task task) {
        String name = Tasks.getItemOf(task)?.getFullName()
        name?.contains('/') ? name.substring(0, name.indexOf('/')) : null
    }

    // A podTemplate step chooses its pod's labels, so the pod's cloud must be the team's too.
    static boolean isForeignPod(Node node, String team) {
        node.getClass().name == 'org.csanchez.jenkins.plugins.kubernetes.KubernetesSlave' &&
            !System.getProperty('varroa.podClouds.' + team, '').tokenize('\n').contains(node.getCloudName())
    }

    // It reads the label string, since a node's assigned labels include its name.
    @Override
    CauseOfBlockage canTake(Node node, Queue.BuildableItem item) {
        String team = teamOf(item.task)
        if (team == null) {
            return refuse('Varroa: the job is in the folder of no team')
        }
        List<String> labels = (node.getLabelString() ?: '').tokenize()
        List<String> reserved = labels.findAll { it =~ /(?i)^["']?${RESERVED}/ }
        if (reserved != [RESERVED + team] || isForeignPod(node, team)) {
            return refuse("Varroa: the node is not one of team ${team}")
        }
        labels.contains('varroa-paused') ? refuse('Varroa: the runner is paused') : null
    }

    // Jenkins places a flyweight task without asking canTake, so one may run only on the controller.
    @Override
    CauseOfBlockage canRun(Queue.Item item) {
        item.task instanceof Queue.FlyweightTask && item.getAssignedLabel() != Jenkins.get().getSelfLabel() ?
            refuse('Varroa: a job that takes no executor must be tied to the built-in node') : null
    }
}

// Each run of this script defines new classes. The new fence goes in first, so that there is never none.
def dispatchers = QueueTaskDispatcher.all()
def older = dispatchers.findAll { it.getClass().name == VarroaFence.name }
def fence = new VarroaFence()
dispatchers.add(0, fence)
older.each { dispatchers.remove((Object) it) }
if (QueueTaskDispatcher.all().any { it.is(fence) }) {
    println 'varroa-fence 1 installed'
}
