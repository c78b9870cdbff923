// Makes Varroa's two users, and gives each the API token in its file, since a roll loses the Jenkins home.
// A token is "11" and 32 hex digits: echo 11$(openssl rand -hex 16)
import hudson.model.User
import jenkins.model.Jenkins
import jenkins.security.ApiTokenProperty

String directory = System.getenv('VARROA_TOKEN_DIRECTORY') ?: '/run/secrets'
['varroa': 'token', 'varroa-door': 'doorToken'].each { name, file ->
    String token = new File(directory, file).text.trim()
    User user = User.getById(name, false) ?: Jenkins.get().securityRealm.createAccount(name, UUID.randomUUID().toString())
    user.addProperty(new ApiTokenProperty())
    user.getProperty(ApiTokenProperty).addFixedNewToken('varroa', token)
    user.save()
}
