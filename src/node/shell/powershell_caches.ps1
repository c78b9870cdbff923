# The PowerShell dialect's calls about caches. The build puts them into powershell.ps1, whose variables they share.
# posix_caches.sh describes the calls and the store. A spare is moved or copied here, and never linked.

function Enter-Cache($run, $word, $directory, $store) {
    if ($directory.StartsWith('~/')) { $directory = $HOME + $directory.Substring(1) }
    $work = Get-Workspace $run
    $shell.cache = @{
        run = $run; work = $work; store = $store
        directory = [IO.Path]::GetFullPath([IO.Path]::Combine($work, $directory))
        stage = [IO.Path]::Combine($work, ".varroa-cache-$word")
        tree = [IO.Path]::Combine($work, ".varroa-cache-$word", 'tree')
        spare = "$store${slash}spare"
        temporary = "$store${slash}temporary-$word"
    }
}

function Add-Listing($directory, $path, $text) {
    foreach ($entry in $directory.GetFileSystemInfos()) {
        $name, $type, $size, $attributes = "$path/$($entry.Name)", '-', 0, [int]$entry.Attributes
        if ($attributes -band 0x400) { $type = 'l' } elseif ($attributes -band 0x10) { $type = 'd' } else { $size = $entry.Length }
        $target = if ($type -eq 'l') { $entry.Target }
        # The time of creation stands in for an inode's number, and there is no time of change.
        $times = "$($entry.CreationTimeUtc.Ticks)|$($entry.LastWriteTimeUtc.Ticks)|"
        $null = $text.Append("$type$($attributes -band 1)$([int]$entry.UnixFileMode)|$size|$times|$name//$target`0")
        if ($text.Length -gt 64KB) { Send-Text $text.ToString(); $null = $text.Clear() }
        if ($type -eq 'd') { Add-Listing $entry $name $text }
    }
}

function Send-Listing($path) {
    Send-Mark listing
    $text = [Text.StringBuilder]::new()
    try { Add-Listing ([IO.DirectoryInfo](Get-LongPath $path)) '.' $text } catch { $null = $text.Append("`0") }
    Send-Text $text.ToString()
}

function Send-CacheListing {
    if ([IO.Directory]::Exists($shell.cache.directory)) { Send-Listing $shell.cache.directory } else { Send-Mark absent }
}

function Read-CacheLines($name) {
    if (!$shell.cache.store) { return }
    try { [IO.File]::ReadAllLines("$($shell.cache.store)/$name") } catch { return }
}

function Get-Known($version) { @(Read-CacheLines known).Where{ $_.StartsWith("$version ") } }

function Invoke-CacheLook($version) {
    if (@(Read-CacheLines spare/version) -contains $version) { Send-Mark spare }
    $known = Get-Known $version
    foreach ($line in $known) { Send-Mark known $line.Substring($version.Length) }
    if ($known) { Send-CacheListing }
}

function New-CacheStore {
    if (![IO.Directory]::Exists($shell.cache.store)) { Protect-Path ([IO.Directory]::CreateDirectory($shell.cache.store).FullName) }
}

function Invoke-CacheLearn($version, $words) {
    $lines = @(@(Get-Known $version) -ne "$version $words") + "$version $words"
    try {
        New-CacheStore
        [IO.File]::WriteAllText("$($shell.cache.store)/known", ($lines[-32..-1] -join "`n") + "`n")
    } catch { return }
}

function Remove-Stages {
    $prefix = [IO.Path]::GetFileNameWithoutExtension($shell.cache.stage) + '.'
    foreach ($stage in Get-Subdirectories $shell.cache.work) { if ($stage.Name.StartsWith($prefix)) { Remove-Tree $stage.FullName } }
}

function Reset-Stage {
    New-State $shell.cache.run
    $null = [IO.Directory]::CreateDirectory($shell.cache.work)
    Remove-Stages
}

# There, tar would try to restore access control lists.
function Start-Extraction($directory) {
    $null = [IO.Directory]::CreateDirectory($directory)
    Start-Tool $tar (@($(if ($onWindows) { '-xof' } else { '-xopf' }), '-') + $tarOptions) $directory
}

function Start-Packing($directory) { Start-Tool $tar (@('-cf', '-') + $tarOptions + '.') $directory }

function Wait-Tar($process, $said) {
    try { $process.StandardInput.Close() } catch { $null }
    $process.WaitForExit()
    if ($process.ExitCode -ne 0) { throw "tar failed: $($said.Result)" }
    $process.Dispose()
}

function Copy-Tree($from, $to) {
    $reader, $writer = (Start-Packing $from), (Start-Extraction $to)
    # tar may stop reading early, and then its exit code says why.
    try { $reader[0].StandardOutput.BaseStream.CopyTo($writer[0].StandardInput.BaseStream) } catch {
        $reader[0].StandardOutput.BaseStream.CopyTo([IO.Stream]::Null)
    }
    Wait-Tar @writer
    Wait-Tar @reader
}

# False if the two are on different volumes, or if a file is in use.
function Move-Tree($from, $to) { try { [IO.Directory]::Move($from, $to); $true } catch { $false } }

function Invoke-CacheTake($copy) {
    $cache = $shell.cache
    Reset-Stage
    if (!$copy -and (Move-Tree $cache.spare $cache.stage)) { return Send-Listing $cache.tree }
    Send-Mark copied
    try { Copy-Tree "$($cache.spare)${slash}tree" $cache.tree } catch { return }
    Send-Listing "$($cache.spare)${slash}tree"
}

function Invoke-CachePrune {
    $tree, $areFiles = $shell.cache.tree, $true
    foreach ($name in $args) {
        if (!$name) { $areFiles = $false; continue }
        $path = [IO.Path]::GetFullPath("$tree/$name")
        try {
            if ($areFiles) { Remove-Tree $path; continue }
            for (; $path.Length -gt $tree.Length; $path = [IO.Path]::GetDirectoryName($path)) { [IO.Directory]::Delete($path) }
        } catch { continue }
    }
    Send-Listing $tree
}

function Invoke-CacheReceive([long]$size) {
    Reset-Stage
    $process, $said = Start-Extraction $shell.cache.tree
    Send-Mark receiving
    $buffer, $sink = [byte[]]::new(1MB), $process.StandardInput.BaseStream
    while ($size -gt 0) {
        $count = $stdin.Read($buffer, 0, [Math]::Min($size, [long]$buffer.Length))
        if (!$count) { throw 'it was cut short' }
        $size -= $count
        try { $sink.Write($buffer, 0, $count) } catch { $sink = [IO.Stream]::Null }
    }
    Wait-Tar $process $said
    Send-Listing $shell.cache.tree
}

function Remove-Merged($from, $to) {
    foreach ($entry in $from.GetFileSystemInfos()) {
        $path = "$to$slash$($entry.Name)"
        if ($entry -is [IO.DirectoryInfo] -and !(Test-Link $entry)) { Remove-Merged $entry $path }
        else { try { [IO.File]::Delete($path) } catch { continue } }
    }
}

function Invoke-CachePlace($inside) {
    $cache = $shell.cache
    if ($inside) { Invoke-Prune $cache.directory }
    $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($cache.directory))
    if (Move-Tree $cache.tree $cache.directory) { Send-Mark renamed }
    else {
        try { Copy-Tree $cache.tree $cache.directory } catch {
            Remove-Merged ([IO.DirectoryInfo]$cache.tree) $cache.directory
            throw
        }
        Send-CacheListing
    }
    try { Remove-Tree $cache.stage } catch { return }
}

function Invoke-CachePack {
    $process, $said = Start-Packing $shell.cache.directory
    $process.StandardOutput.BaseStream.CopyTo($link)
    Wait-Tar $process $said
}

function Test-Disposable($cache) {
    (Get-RealPath $cache.directory) -ceq (Get-RealPath $cache.work) + $cache.directory.Substring($cache.work.Length).Replace($slash, '/')
}

function Invoke-CacheKeep($version, $how) {
    $cache = $shell.cache
    $new = "$($cache.temporary)${slash}spare"
    try {
        New-CacheStore
        Remove-Tree $cache.temporary
        [IO.File]::WriteAllText("$([IO.Directory]::CreateDirectory($new).FullName)/version", "$version`n")
        if ($how -ne 'move' -or !(Test-Disposable $cache) -or !(Move-Tree $cache.directory "$new${slash}tree")) {
            Copy-Tree $(if ($how -eq 'stage') { $cache.tree } else { $cache.directory }) "$new${slash}tree"
            Send-Listing "$new${slash}tree"
        }
        $null = Move-Tree $cache.spare "$($cache.temporary)${slash}old"
        if (Move-Tree $new $cache.spare) { Send-Mark kept }
    } catch { $null }
    foreach ($directory in Get-Subdirectories $cache.store) {
        $isLeftOver = $directory.Name -like 'temporary-*' -and $directory.LastWriteTimeUtc.AddDays(1) -lt [DateTime]::UtcNow
        if (!$isLeftOver -and $directory.Name -ne [IO.Path]::GetFileName($cache.temporary)) { continue }
        try { Remove-Tree $directory.FullName } catch { continue }
    }
}

function Invoke-CacheCall($name, $words) {
    switch ($name) {
        cache_at { Enter-Cache @words }
        cache_list { Send-CacheListing }
        cache_look { Invoke-CacheLook @words }
        cache_learn { Invoke-CacheLearn @words }
        cache_drop { Remove-Stages }
        cache_take { Invoke-CacheTake @words }
        cache_prune { Invoke-CachePrune @words }
        cache_receive { Invoke-CacheReceive @words }
        cache_place { Invoke-CachePlace @words }
        cache_pack { Invoke-CachePack }
        cache_keep { Invoke-CacheKeep @words }
    }
}
