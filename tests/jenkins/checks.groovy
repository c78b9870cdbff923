// Runs the scripts that an operator sent, each in a shell of its own as Jenkins does, and asks the fence.
import com.cloudbees.hudson.plugins.folder.Folder
import hudson.model.Label
import hudson.model.Node
import hudson.model.Queue
import hudson.model.User
import hudson.model.queue.QueueTaskDispatcher
import jenkins.model.Jenkins
import jenkins.security.ApiTokenProperty
import org.csanchez.jenkins.plugins.kubernetes.KubernetesSlave
import org.jenkinsci.plugins.workflow.job.WorkflowJob

// A pipeline's node block.
class Placeholder implements Queue.Task {
    Queue.Task job
    Queue.Task getOwnerTask() { job ?: this }
}

class Bystander extends QueueTaskDispatcher {}

String send(String name) {
    def output = new StringWriter()
    new GroovyShell(loader, new Binding(out: new PrintWriter(output))).evaluate(new File(scripts, name).getText('UTF-8'))
    output.toString()
}

String refusal(Queue.Task job, Node node) {
    def item = new Queue.BuildableItem(task: new Placeholder(job: job))
    QueueTaskDispatcher.all().findResult { it.canTake(node, item) }?.shortDescription
}

Node labelled(String labels) {
    new Node(nodeName: 'varroa-tenant-payments', labelString: labels)
}

def jenkins = Jenkins.get()
QueueTaskDispatcher.all().add(0, new Bystander())
2.times { assert send('fence') == 'varroa-fence 1 installed\n' }
assert QueueTaskDispatcher.all()*.getClass()*.name == ['VarroaFence', 'Bystander']
println 'installed once'

['payments', 'payments', 'search'].each { assert send(it) == 'varroa-folder ready\n' }
Folder payments = jenkins.getItem('payments')
WorkflowJob app = payments.getItem('app'), other = jenkins.getItem('search').createProject(WorkflowJob, 'app')
assert jenkins.items*.name == ['payments', 'search'] && payments.items*.name == ['app']
assert app.definition.sandbox && app.definition.script == new File(scripts, 'app').getText('UTF-8')
assert payments.getProperties()*.permittedClouds == [["o'pods"] as Set] && !jenkins.getItem('search').getProperties()
println 'folders made'

def own = labelled('varroa-tenant-payments payments-runner payments-varroa-tenant-search')
assert refusal(app, own) == null
assert refusal(payments.createProject(Folder, 'deep').createProject(WorkflowJob, 'main'), own) == null
assert refusal(other, own).contains('not one of team search')
assert refusal(null, own).contains('no team')
assert refusal(jenkins.createProject(WorkflowJob, 'loose'), labelled('varroa-tenant-loose')).contains('no team')
[null, '', 'payments-runner', 'varroa-tenant-', 'varroa-tenant-payments2', 'varroa-tenant-pay', 'VARROA-TENANT-payments',
 'varroa-tenant-payments\tvarroa-tenant-search', 'varroa-tenant-payments Varroa-Tenant-search',
 'varroa-tenant-payments "varroa-tenant-search"'].each {
    assert refusal(app, labelled(it)).contains('not one of team payments')
}
assert refusal(app, labelled('varroa-tenant-payments varroa-paused')).contains('paused')
println 'nodes fenced'

def pod = { cloud, team -> new KubernetesSlave(cloudName: cloud, labelString: "varroa-tenant-${team}") }
assert refusal(app, pod("o'pods", 'payments')) == null
assert refusal(app, pod('unknown', 'payments')) && refusal(other, pod("o'pods", 'search'))
println 'pods fenced'

def blocked = { task, label -> QueueTaskDispatcher.all().any { it.canRun(new Queue.Item(task: task, assignedLabel: label)) } }
assert !blocked(app, jenkins.selfLabel) && !blocked(new Placeholder(job: app), new Label())
assert blocked(app, new Label()) && blocked(app, null)
println 'flyweights fenced'

send('emptied')
assert app.disabled
send('payments')
assert !app.disabled
send('remade')
assert !jenkins.getItem('payments').items && payments.name.startsWith('payments_') && refusal(app, own)
assert app.disabled && payments.getProperties()*.permittedClouds == [[] as Set]
assert jenkins.getItem('payments').getProperties()*.permittedClouds == [["o'pods"] as Set]
println 'nothing inherited'

2.times { send('users') }
assert User.all.collectEntries { id, user -> [id, user.getProperty(ApiTokenProperty).tokens] } ==
    [varroa: ['11' + 'a' * 32], 'varroa-door': ['11' + 'b' * 32]]
println 'users made'
