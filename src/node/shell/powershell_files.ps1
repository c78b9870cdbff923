# The PowerShell dialect's calls about files. The build puts them into powershell.ps1, whose variables they share.

# For a path that is not found: whether that is because a directory on the way to it cannot be entered.
function Test-Hidden($path) {
    try { $null = [IO.File]::GetAttributes($path) } catch {
        return $_.Exception.InnerException -is [UnauthorizedAccessException]
    }
    $false
}

function Invoke-Look($path) {
    if ([IO.File]::Exists($path) -or [IO.Directory]::Exists($path)) { Send-Mark found }
    elseif (Test-Hidden $path) { return Send-Mark refused 'a directory on the way to it cannot be read' }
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

# After the mark, the cell sends that many bytes and then nothing until the next mark.
function Receive-Input($sink, [long]$size) {
    Send-Mark receiving
    $buffer = [byte[]]::new(256KB)
    for (; $size -gt 0; $size -= $count) {
        $count = $stdin.Read($buffer, 0, [Math]::Min($size, [long]$buffer.Length))
        if (!$count) { throw 'the files were cut short' }
        # tar may stop reading early, and the rest must still not be taken for requests.
        try { $sink.Write($buffer, 0, $count) } catch { $sink = [IO.Stream]::Null }
    }
}

function Exit-Unpacking($cause) {
    $ofTheMachine = 'no space left|not enough space|quota exceeded|read-only file system|input/output error|wrote only|write failed'
    Send-Mark $(if ($cause -match $ofTheMachine) { 'fault' } else { 'refused' }) $cause
    exit
}

# FILL writes the tar to the stream that it is given.
function Expand-Tar($options, $directory, $fill) {
    # There, tar would try to restore access control lists.
    if ($onWindows) { $options = $options.Replace('p', '') }
    $process, $said = Start-Tool $tar (@("-xo${options}f", '-') + $tarOptions) $directory
    & $fill $process.StandardInput.BaseStream
    try { $process.StandardInput.Close() } catch { $null }
    $process.WaitForExit()
    if ($process.ExitCode -ne 0) { Exit-Unpacking $said.Result }
}

function Invoke-Unpack($run, [long]$size, $options) {
    if (!$shell.place) { Remove-Tree (Get-Workspace $run) }
    New-State $run
    $work = [IO.Directory]::CreateDirectory((Get-Workspace $run)).FullName
    Expand-Tar $(if ($shell.place) { "m$options" } else { '' }) $work { param($sink) Receive-Input $sink $size }
    Send-Mark finished
}

# See include/varroa/node/files.h.
function Send-Record($kind, $text) { Send-Text "$kind$text`0" }

function Send-Names($entry, $path, $search, $depth) {
    if ($entry.Name -ceq $search.pruned) { return }
    # .NET cannot reach a name that is not UTF-8. If that is a file's, tar will say so.
    $isLost = $entry.Name.Contains([string][char]0xFFFD) -and
        !([IO.File]::Exists($entry.FullName) -or [IO.Directory]::Exists($entry.FullName))
    if (!$isLost -and (Test-Link $entry)) { Send-Record l $path }
    elseif ($entry -is [IO.DirectoryInfo]) {
        if ($search.directories) { Send-Record d $path }
        Send-Children $entry $path $search $depth
    } elseif ($entry.Name -clike $search.name -and ($isLost -or (Test-Regular $entry))) { Send-Record '' $path }
}

function Send-Children($directory, $path, $search, $depth) {
    if ($depth -lt 1) { return }
    try { $entries = $directory.GetFileSystemInfos() } catch { return Send-Record u $path }
    if (Test-Hidden "$($directory.FullName)/$tag") { return Send-Record u $path }
    foreach ($entry in $entries) { Send-Names $entry "$path/$($entry.Name)" $search ($depth - 1) }
}

function Invoke-List($run, $path, $below, [int]$depth, $name, $pruned, $directories) {
    $work = Get-Workspace $run
    if (Test-Hidden $work) { return Send-Record u '.' }
    if (![IO.Directory]::Exists($work)) { return }
    foreach ($part in $below.Split('/') -ne '') {
        if (Test-Hidden "$work/$path/$part") { return Send-Record u $path }
        $path += "/$part"
        try { $attributes = [IO.File]::GetAttributes("$work/$path") } catch { return }
        if (Test-Link @{ Attributes = $attributes }) { return Send-Record l $path }
        if ([IO.Directory]::Exists("$work/$path")) { continue }
        if (Test-Regular ([IO.FileInfo]"$work/$path")) { Send-Record '' $path }
        return
    }
    if ($directories) { Send-Record d $path }
    $search = @{ name = $name; pruned = $pruned; directories = $directories }
    Send-Children ([IO.DirectoryInfo]"$work/$path") $path $search $depth
}

# The path with no link in it, or nothing. .NET Framework has no call for that.
function Get-RealPath($path) {
    $buffer = [byte[]]::new(65536)
    if (!$onWindows) {
        if (!$shell.paths) { $shell.paths = Import-Native libc @('IntPtr realpath string byte[]') }
        if ($shell.paths::realpath($path, $buffer) -eq [IntPtr]::Zero) { return }
        return $utf8.GetString($buffer, 0, [Array]::IndexOf($buffer, [byte]0))
    }
    if (!$shell.paths) {
        $shell.paths = Import-Native kernel32.dll @(
            'IntPtr CreateFileW string int int IntPtr int int IntPtr'
            'int GetFinalPathNameByHandleW IntPtr byte[] int int')
    }
    # With no access, shared in every way, OPEN_EXISTING, and FILE_FLAG_BACKUP_SEMANTICS for a directory.
    $handle = $shell.paths::CreateFileW($path, 0, 7, [IntPtr]::Zero, 3, 0x02000000, [IntPtr]::Zero)
    if ($handle -eq [IntPtr]::new(-1)) { return }
    $count = $shell.paths::GetFinalPathNameByHandleW($handle, $buffer, $buffer.Length / 2, 0)
    $null = $native::CloseHandle($handle)
    if ($count) { [Text.Encoding]::Unicode.GetString($buffer, 0, 2 * $count).Replace('\', '/') }
}

function Invoke-Resolve($run) {
    foreach ($name in $args) {
        $path = [IO.Path]::GetFullPath([IO.Path]::Combine((Get-Workspace $run), $name))
        $real = Get-RealPath $path
        if (!$real) { Send-Record $(if (Test-Hidden "$path/$tag") { 'u' } else { 'm' }) }
        elseif ([IO.Directory]::Exists($path)) { Send-Record d $real }
        elseif ($onWindows -or (Test-Regular ([IO.FileInfo]$real))) { Send-Record '.' $real }
        else { Send-Record s }
    }
}

function Invoke-Pack($run, $options) {
    Send-Mark workspace (Get-Workspace $run)
    if ($onWindows) { Send-Mark windows }
    # GNU tar would read a backslash in a name as an escape.
    $before, $env:TAR_OPTIONS = $env:TAR_OPTIONS, '--no-unquote'
    $process, $said = Start-Tool $tar (@("-c${options}f", '-') + $tarOptions + $args) (Get-Workspace $run)
    $env:TAR_OPTIONS = $before
    $process.StandardOutput.BaseStream.CopyTo($link)
    $process.WaitForExit()
    if ($process.ExitCode -ne 0) { Send-Mark complaint $said.Result }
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

# --- The workspaces that jobs keep. posix_files.sh has their layout.

function Get-Jobs { Get-Path (@('jobs') + $args) }

function Get-Subdirectories($path) {
    if ([IO.Directory]::Exists($path)) { ([IO.DirectoryInfo]$path).GetDirectories() }
}

function Get-Trash { @(Get-Subdirectories (Get-Jobs)).Where{ $_.Name -like ".trash.$($shell.node).*" } }

function Invoke-Touch {
    foreach ($name in $args) {
        try { [IO.Directory]::SetLastWriteTimeUtc((Get-Jobs $shell.node $name), [DateTime]::UtcNow) } catch { continue }
    }
}

function Invoke-Stamp($stamp) {
    $file = [IO.FileInfo](Get-Jobs $shell.node '.owner')
    if (!$stamp -or ($file.Exists -and $file.Length)) { return }
    try {
        $file.Directory.Create()
        [IO.File]::WriteAllText($file.FullName, "$stamp`n")
    } catch { return }
}

function Invoke-Workspaces([int]$days) {
    foreach ($directory in Get-Subdirectories (Get-Jobs)) {
        try { $stamp = [IO.File]::ReadAllText("$($directory.FullName)/.owner") } catch { continue }
        Send-Text "owner $($directory.Name) $($stamp.Trim())`n"
    }
    if (Get-Trash) { Send-Text "trash`n" }
    $dated = @(foreach ($prefix in './', './_/') {
            foreach ($directory in Get-Subdirectories (Get-Jobs $shell.node $prefix)) {
                if (Test-Link $directory) { continue }
                $name = "$prefix$($directory.Name)`n"
                if ($directory.LastWriteTimeUtc.AddDays($days) -lt [DateTime]::UtcNow) { Send-Text "unused $name" }
                '{0:D19}{1}' -f $directory.LastWriteTimeUtc.Ticks, $name
            }
        })
    [Array]::Sort($dated, [StringComparer]::Ordinal)
    foreach ($line in $dated) { Send-Text $line.Substring(19) }
}

# .NET cannot measure a network share.
function Invoke-Disk {
    try { $drive = [IO.DriveInfo]::new((Get-Jobs $shell.node)) } catch { return }
    if (!$drive.IsReady) { return }
    Send-Mark size ($drive.TotalSize -shr 10)
    Send-Mark free ($drive.AvailableFreeSpace -shr 10)
}

function Invoke-Trash($path, $word) {
    try { [IO.Directory]::Move((Get-Jobs $path), (Get-Jobs ".trash.$($shell.node).$word")) } catch {
        Send-Mark stuck (Get-Cause $_)
    }
}

function Invoke-Purge { foreach ($directory in Get-Trash) { Invoke-Remove $directory.FullName } }

function Invoke-FileCall($name, $words) {
    switch ($name) {
        look { Invoke-Look @words }
        read { Invoke-Read @words }
        remove { Invoke-Remove @words }
        empty { Invoke-Empty @words }
        prune { Invoke-Prune @words }
        unpack { Invoke-Unpack @words }
        list { Invoke-List @words }
        resolve { Invoke-Resolve @words }
        pack { Invoke-Pack @words }
        touch { Invoke-Touch @words }
        stamp { Invoke-Stamp @words }
        workspaces { Invoke-Workspaces @words }
        disk { Invoke-Disk }
        trash { Invoke-Trash @words }
        purge { Invoke-Purge }
        { $_.StartsWith('co_') } { Invoke-CheckoutCall $name $words }
        default { throw "PowerShell has no call named $name" }
    }
}
