# Installs agent.jar as a scheduled task. Before this come the values that join.c sets. It is written for
# Windows PowerShell 5.1 as well as pwsh. LOCALAPPDATA is closed to other users, administrators aside.

$ErrorActionPreference = 'Stop'
$task = "varroa-agent-$node"
$directory = [IO.Path]::Combine($env:LOCALAPPDATA, 'varroa-agent', $node)
$staging = [IO.Path]::Combine($directory, 'new')
$jar = "/runners/$token/jnlpJars/agent.jar"

function Find-Program($name) {
    (Get-Command $name -CommandType Application -ErrorAction Ignore | Select-Object -First 1).Path
}

function Get-Staged($name) { [IO.Path]::Combine($staging, $name) }

function Test-Digest($name, $wanted) {
    "sha256:$((Get-FileHash -LiteralPath (Get-Staged $name) -Algorithm SHA256).Hash)" -eq $wanted
}

# Gives curl's exit code. The URL goes through a file, since it may hold the token.
function Invoke-Fetch($url, $name, $options) {
    [IO.File]::WriteAllText((Get-Staged 'curl.conf'), "url = $url")
    $status = & $curl -q -gpsS -m 120 -K curl.conf -o $name -w '%{http_code}' --stderr curl.log @options
    if ($LASTEXITCODE -eq 0 -and $status -ne '200') {
        throw "$door answered ${status}: $((Get-Content -LiteralPath (Get-Staged $name) -TotalCount 1) -replace '[^ -~]')"
    }
    $LASTEXITCODE
}

function Invoke-FetchWithCa {
    # Unverified, so it carries no token, and is trusted only for its fingerprint.
    $code = Invoke-Fetch "$door/runners/ca.cer" 'ca.cer' @('-k')
    if ($code -ne 0) { return $code }
    if (-not (Test-Digest 'ca.cer' $fingerprint)) { throw "the certificate of $door does not match the CA fingerprint" }
    $text = [Convert]::ToBase64String([IO.File]::ReadAllBytes((Get-Staged 'ca.cer')), 'InsertLineBreaks')
    [IO.File]::WriteAllLines((Get-Staged 'ca.crt'), @('-----BEGIN CERTIFICATE-----', $text, '-----END CERTIFICATE-----'))
    # The CA publishes no revocation list. Like the agent, accept it under any host name: every certificate
    # that it signs names localhost.
    $trust = @('--cacert', 'ca.crt', '--ssl-no-revoke')
    $code = Invoke-Fetch "$door$jar" 'agent.jar' $trust
    if ($code -ne 60) { return $code }
    Invoke-Fetch "https://localhost$jar" 'agent.jar' ($trust + '--connect-to' + "::$address")
}

$java = Find-Program java
$curl = Find-Program curl
if (-not $java) { throw 'this machine needs Java 8 or later on its PATH' }
if (-not $curl) { throw 'this machine needs curl.exe to fetch agent.jar' }

# An agent that is already installed stays as it is until everything has been checked.
$null = [IO.Directory]::CreateDirectory($staging)
Push-Location -LiteralPath $staging
try {
    $code = if ($fingerprint) { Invoke-FetchWithCa } else { Invoke-Fetch "$door$jar" 'agent.jar' @() }
    if ($code -ne 0) { throw "cannot fetch agent.jar from ${door}: $(Get-Content -LiteralPath (Get-Staged 'curl.log'))" }
    if (-not $fingerprint -and -not (Test-Digest 'agent.jar' $digest)) {
        throw 'agent.jar does not have the pinned digest; print this command again, with the server''s own varroactl'
    }
    $null = & $java -jar agent.jar -version
    if ($LASTEXITCODE -ne 0) { throw 'this Java cannot run agent.jar' }

    # The URL is in a file too, since Task Scheduler would expand a %NAME% in an argument.
    [IO.File]::WriteAllText((Get-Staged 'door'), $door)
    [IO.File]::WriteAllText((Get-Staged 'token'), $token)
    $proxies = Get-ChildItem env: | Where-Object Name -Match '^(https?|all|no)_proxy$'
    [IO.File]::WriteAllText((Get-Staged 'environment'), (($proxies | ForEach-Object { "$($_.Name)=$($_.Value)" }) -join "`n"))

    Stop-ScheduledTask -TaskName $task -ErrorAction SilentlyContinue
    foreach ($name in 'agent.jar', 'door', 'token', 'environment') {
        # The old agent keeps its jar locked until it has gone.
        for ($try = 1; ; $try++) {
            try { [IO.File]::Copy((Get-Staged $name), [IO.Path]::Combine($directory, $name), $true); break }
            catch { if ($try -eq 20) { throw }; Start-Sleep -Milliseconds 500 }
        }
    }
} finally {
    Pop-Location
    [IO.Directory]::Delete($staging, $true)
}

$in = $directory + [IO.Path]::DirectorySeparatorChar
$arguments = "-jar `"${in}agent.jar`" -url `"@${in}door`" -secret `"@${in}token`" -name $node" +
    " -envFile `"${in}environment`" -log `"${in}agent.log`""
if ($fingerprint) { $arguments += " -caFingerprint $fingerprint" }

# The task is Java itself, since stopping a wrapper would leave Java running. javaw opens no window.
$javaw = [IO.Path]::Combine([IO.Path]::GetDirectoryName($java), 'javaw.exe')
if ([IO.File]::Exists($javaw)) { $java = $javaw }
$user = "$([Environment]::UserDomainName)\$([Environment]::UserName)"
# By default a task is throttled, and is stopped after three days or on battery.
$limits = @{ ExecutionTimeLimit = [TimeSpan]::Zero; Priority = 5; AllowStartIfOnBatteries = $true
    DontStopIfGoingOnBatteries = $true; RestartCount = 999; RestartInterval = [TimeSpan]::FromMinutes(1) }
$definition = @{ TaskName = $task; Force = $true; ErrorAction = 'Stop'; Settings = New-ScheduledTaskSettingsSet @limits
    Action = New-ScheduledTaskAction -Execute $java -Argument $arguments -WorkingDirectory $HOME }
try {
    $principal = New-ScheduledTaskPrincipal -UserId $user -LogonType S4U
    $null = Register-ScheduledTask @definition -Principal $principal -Trigger (New-ScheduledTaskTrigger -AtStartup)
} catch {
    $principal = New-ScheduledTaskPrincipal -UserId $user -LogonType Interactive
    $null = Register-ScheduledTask @definition -Principal $principal -Trigger (New-ScheduledTaskTrigger -AtLogOn -User $user)
    Write-Warning 'The agent runs only while you are logged on. To start it with Windows, run this as an administrator.'
}
Start-ScheduledTask -TaskName $task -ErrorAction Stop
"The agent for $node is installed, and runs builds as $user."
"Its log: ${in}agent.log"
