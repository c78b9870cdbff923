# The PowerShell dialect's calls about files. The build puts them into powershell.ps1, whose variables they share.

function Invoke-Look($path) {
    if ([IO.File]::Exists($path) -or [IO.Directory]::Exists($path)) { Send-Mark found }
    Send-Mark finished
}

function Invoke-Read($path) {
    if ([IO.Directory]::Exists($path)) { return Send-Mark refused 'it is not a regular file' }
    if (![IO.File]::Exists($path)) { return Send-Mark refused 'there is no such file' }
    try { $file = Open-Shared $path Open Read } catch { return Send-Mark refused (Get-Cause $_) }
    try { $file.CopyTo($link) } finally { $file.Dispose() }
    Send-Mark finished
}

function Invoke-Remove {
    try { foreach ($path in $args) { Remove-Tree ([IO.Path]::GetFullPath($path)) } } catch {
        Send-Mark refused (Get-Cause $_)
        exit
    }
}

function Invoke-Empty($directory) {
    $paths = @(if ([IO.Directory]::Exists($directory)) { [IO.Directory]::GetFileSystemEntries($directory) })
    Invoke-Remove @paths
}

function Invoke-Prune { foreach ($path in $args) { try { [IO.Directory]::Delete($path) } catch { continue } } }

# After the mark, the cell sends a tar of that size and then nothing until the next mark.
function Invoke-Unpack($run, [long]$size) {
    if (!$shell.place) { Remove-Tree (Get-Workspace $run) }
    New-State $run
    $work = [IO.Directory]::CreateDirectory((Get-Workspace $run)).FullName
    $process, $said = Start-Tool $tar (@($(if ($shell.place) { '-xomf' } else { '-xof' }), '-') + $tarOptions) $work
    Send-Mark receiving
    $buffer = [byte[]]::new(256KB)
    $sink = $process.StandardInput.BaseStream
    for (; $size -gt 0; $size -= $count) {
        $count = $stdin.Read($buffer, 0, [Math]::Min($size, [long]$buffer.Length))
        if (!$count) { throw 'the files were cut short' }
        # tar may stop reading early, and the rest must still not be taken for requests.
        try { $sink.Write($buffer, 0, $count) } catch { $sink = [IO.Stream]::Null }
    }
    try { $process.StandardInput.Close() } catch { $null }
    $process.WaitForExit()
    $ofTheMachine = 'no space left|quota exceeded|read-only file system|input/output error|wrote only|write failed'
    if ($process.ExitCode -eq 0) { Send-Mark finished }
    elseif ($said.Result -match $ofTheMachine) { Send-Mark fault $said.Result }
    else { Send-Mark refused $said.Result }
}

function Send-Names($entry, $path, $depth, $pattern) {
    if (!$shell.listsAll -and $entry.Name -ceq '.git') { return }
    if (Test-Link $entry) {
        if ($shell.listsAll -and $entry.Name -clike $pattern) { Send-Text "$path`0" }
    } elseif ($entry -is [IO.FileInfo]) {
        if ($entry.Name -clike $pattern -and (Test-Regular $entry)) { Send-Text "$path`0" }
    } else { Send-Children $entry $path $depth $pattern }
}

function Send-Children($directory, $path, $depth, $pattern) {
    if ($depth -lt 1) { return }
    try { $entries = $directory.GetFileSystemInfos() } catch { return }
    foreach ($entry in $entries) { Send-Names $entry "$path/$($entry.Name)" ($depth - 1) $pattern }
}

function Invoke-List($run, $start, [int]$depth, $pattern, $kind) {
    $shell.listsAll = $kind -eq 'all'
    $work = Get-Workspace $run
    $parent = $start.Substring(0, $start.LastIndexOf('/'))
    if (![IO.Directory]::Exists("$work/$parent")) { return }
    if (!(Test-Inside $work "$work/$parent")) { return Send-Mark outside $parent }
    # The cell matches the names again, so a pattern that -like would read differently is left to it.
    if ($pattern -match '[][\\`]') { $pattern = '*' }
    $path = "$work/$start"
    if ($start.EndsWith('/.')) { Send-Children ([IO.DirectoryInfo]$path) $start $depth $pattern }
    elseif ([IO.Directory]::Exists($path)) { Send-Names ([IO.DirectoryInfo]$path) $start $depth $pattern }
    elseif ([IO.File]::Exists($path)) { Send-Names ([IO.FileInfo]$path) $start $depth $pattern }
}

function Invoke-Pack($run) {
    Send-Mark workspace (Get-Workspace $run)
    $process, $null = Start-Tool $tar (@('-cf', '-') + $tarOptions + $args) (Get-Workspace $run)
    $process.StandardOutput.BaseStream.CopyTo($link)
    $process.WaitForExit()
    $process.Dispose()
}

# Git's files are read-only, which on Windows prevents their removal. Links are removed and never entered.
function Remove-Entry($entry) {
    if (!(Test-Link $entry)) {
        Unlock-Entry $entry
        if ($entry -is [IO.DirectoryInfo]) { foreach ($child in $entry.GetFileSystemInfos()) { Remove-Entry $child } }
    }
    $entry.Delete()
}

# On Windows, a file stays in use for a moment after its process has ended, or while it is scanned.
function Remove-Tree($path) {
    $path = Get-LongPath $path
    for ($try = 1; [IO.Directory]::Exists($path); $try++) {
        try {
            if ($try -eq 1) { [IO.Directory]::Delete($path, $true) } else { Remove-Entry ([IO.DirectoryInfo]$path) }
        } catch {
            if ($try -eq 8) { throw }
            [Threading.Thread]::Sleep(100 * ($try - 1))
        }
    }
    if ([IO.File]::Exists($path)) { Remove-Entry ([IO.FileInfo]$path) }
}
