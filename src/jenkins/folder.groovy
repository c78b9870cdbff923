// Gives one team its folder and the jobs of its bundle. The operator appends the call of provide().
import com.cloudbees.hudson.plugins.folder.Folder
import jenkins.model.Jenkins
import org.jenkinsci.plugins.workflow.cps.CpsFlowDefinition
import org.jenkinsci.plugins.workflow.job.WorkflowJob

String text(String... base64) {
    new String(base64.join('').decodeBase64(), 'UTF-8')
}

Folder folderOf(String team, String uid) {
    String prefix = 'Varroa team ', description = prefix + uid
    def folder = Jenkins.get().getItem(team)
    if (folder != null && !(folder instanceof Folder)) {
        throw new IllegalStateException("the item ${team} is not a folder; rename it")
    }
    // A team that is made again under an old name inherits nothing. No team's name holds an underscore.
    if (folder?.description?.startsWith(prefix) && folder.description != description) {
        defineJobs(folder, [:])
        folder.renameTo(team + '_' + System.currentTimeMillis())
        folder = null
    }
    folder = folder ?: Jenkins.get().createProject(Folder, team)
    if (folder.description != description) {
        folder.description = description
        folder.save()
    }
    folder
}

// The fence reads the system property, which no folder's owner can change.
void permitPodClouds(Folder folder, List<String> clouds) {
    System.setProperty('varroa.podClouds.' + folder.name, clouds.join('\n'))
    String type = 'org.csanchez.jenkins.plugins.kubernetes.KubernetesFolderProperty'
    def permitOf = { Folder each -> each.getProperties().find { it.getClass().name == type } }
    // Whoever had a cloud before could still start pods there, though no build would get them.
    Jenkins.get().items.each { other ->
        def earlier = other instanceof Folder && !other.is(folder) ? permitOf(other) : null
        if (earlier?.permittedClouds?.any { clouds.contains(it) }) {
            earlier.setPermittedClouds(earlier.permittedClouds.findAll { !clouds.contains(it) } as Set)
            other.save()
        }
    }
    def permit = permitOf(folder)
    if (permit == null && clouds) {
        permit = Jenkins.get().pluginManager.uberClassLoader.loadClass(type).newInstance()
        folder.addProperty(permit)
    }
    if (permit != null) {
        permit.setPermittedClouds(clouds as Set)
        folder.save()
    }
}

// A job that has left the bundle is disabled, so that its builds are kept.
void defineJobs(Folder folder, Map<String, String> scripts) {
    String description = 'From the Varroa bundle of its team'
    folder.items.each { job ->
        if (job instanceof WorkflowJob && job.description == description && !scripts.containsKey(job.name)) {
            job.setDisabled(true)
            job.save()
        }
    }
    scripts.each { name, script ->
        def job = folder.getItem(name)
        if (job != null && !(job instanceof WorkflowJob && job.description == description)) {
            throw new IllegalStateException("the folder already has an item ${name}; rename one of the two")
        }
        job = job ?: folder.createProject(WorkflowJob, name)
        job.description = description
        job.definition = new CpsFlowDefinition(script, true)
        job.setDisabled(false)
        job.save()
    }
}

void provide(String team, String uid, List<String> podClouds, List<List<String>> jobs) {
    Folder folder = folderOf(team, uid)
    permitPodClouds(folder, podClouds)
    defineJobs(folder, jobs.collectEntries())
    println 'varroa-folder ready'
}
