# The PowerShell dialect's calls for a checkout. posix_checkout.sh describes them. This one never uses git.

function Enter-Site($run, $word, $store, $mode, $records, $former) {
    if (!$store) { $store = Get-State $run 'store' }
    if (!$records) { $records = Get-State $run 'records' }
    $shell.site = @{
        run = $run; word = $word; store = $store; records = $records; work = Get-Workspace $run
        incoming = "$store/.in.$word"; former = Get-Jobs '.checkouts' $former
    }
}

function Add-Entries($text, $directory, $path, $pruned) {
    try { $entries = $directory.GetFileSystemInfos() } catch { return }
    $word = $shell.site.word
    foreach ($entry in $entries) {
        if ($entry.Name -clike $pruned) { continue }
        $isDirectory = $entry -is [IO.DirectoryInfo]
        $mode = if ($entry.Attributes -band 1024) { 'a1ff' } elseif ($isDirectory) { '41ed' } else { '81a4' }
        $size = if ($mode -eq '81a4') { $entry.Length } elseif ($mode -eq 'a1ff') { $utf8.GetByteCount("$($entry.LinkTarget)") } else { 0 }
        $ticks = $entry.LastWriteTimeUtc.Ticks
        # Ticks count tenths of microseconds from the year 1.
        $seconds = ($ticks - $ticks % 10000000) / 10000000 - 62135596800
        $born = [long]($entry.CreationTimeUtc.Ticks / 10000000) - 62135596800
        $null = $text.Append("$word = $mode $size $seconds $born $ticks $([int]$entry.UnixFileMode) $path/$($entry.Name)`n")
        if ($mode -eq '41ed') { Add-Entries $text $entry "$path/$($entry.Name)" $pruned }
    }
}

function Send-Entries($item, $directory, $pruned) {
    $text = [Text.StringBuilder]::new("`n$($shell.site.word) $item`n")
    Add-Entries $text ([IO.DirectoryInfo]$directory) '.' $pruned
    Send-Text $text.ToString()
}

function Send-Item($item, $path) {
    try { $bytes = [IO.File]::ReadAllBytes($path) } catch { return }
    Send-Text "$($shell.site.word) $item`n"
    $link.Write($bytes, 0, $bytes.Length)
    Send-Text "`n"
}

function Get-Records($pattern) {
    if ([IO.Directory]::Exists($shell.site.records)) { [IO.Directory]::GetFiles($shell.site.records, $pattern) }
}

function Unlock-Directories($directory) {
    Unlock-Entry $directory
    foreach ($child in $directory.GetDirectories()) { if (!(Test-Link $child)) { Unlock-Directories $child } }
}

function Invoke-SurveySite {
    if ($onWindows) { Send-Mark windows }
    foreach ($directory in Get-Subdirectories $shell.site.store) {
        if ($directory.Name -like '.in.*' -and $directory.LastWriteTimeUtc.AddDays(1) -lt [DateTime]::UtcNow) {
            Remove-Tree $directory.FullName
        }
    }
    Send-Entries store $shell.site.store '.in.*'
}

function Invoke-Recall($directory, $key, $commit) {
    Send-Item "own $key" "$($shell.site.records)/$key.index"
    foreach ($path in Get-Records "$key.other*") { Send-Item "other $key" $path }
    if ($commit) { Send-Item "other $key" "$($shell.site.work)/$directory/.git/index" }
}

function Copy-Record($name, $kept) {
    $path = "$($shell.site.incoming)/$name"
    if ([IO.File]::Exists($path)) { [IO.File]::WriteAllBytes("$($shell.site.records)/$kept", [IO.File]::ReadAllBytes($path)) }
}

function Invoke-Receive([long]$size) {
    $site = $shell.site
    New-State $site.run
    if (![IO.Directory]::Exists($site.store)) { Protect-Path ([IO.Directory]::CreateDirectory($site.store).FullName) }
    foreach ($path in $site.work, $site.records, $site.incoming) { $null = [IO.Directory]::CreateDirectory($path) }
    Expand-Tar '' ([IO.Path]::GetFullPath($site.incoming)) { param($sink) Receive-Input $sink $size }
    Copy-Record 'parts.before' 'parts'
}

function Invoke-Shelve($directory) {
    $site = $shell.site
    $null = [IO.Directory]::CreateDirectory("$($site.store)/$directory")
    foreach ($name in $args) {
        Remove-Tree ([IO.Path]::GetFullPath("$($site.store)/$name"))
        [IO.File]::Move("$($site.incoming)/store/$name", "$($site.store)/$name")
    }
}

function Enter-Part($directory, $key) {
    $site = $shell.site
    $site.here, $site.key = $site.work, $key
    foreach ($name in $directory.Split('/') -ne '') {
        $site.here = [IO.Path]::Combine($site.here, $name)
        if (![IO.Directory]::Exists($site.here) -or (Test-Link ([IO.DirectoryInfo]$site.here))) {
            Remove-Tree $site.here
            $null = [IO.Directory]::CreateDirectory($site.here)
        }
    }
    Copy-Record "$key.other" "$key.other.$($site.word)"
}

# On Windows a name may hold what would lead out of the directory.
function Get-PartPath($path) {
    try { $whole = [IO.Path]::GetFullPath("$($shell.site.here)/$path") } catch { return }
    if ($whole.StartsWith($shell.site.here + $slash)) { $whole }
}

# Not by File.Copy, which would keep the stored file's date and leave it read-only.
function Copy-Stored($name, $path) {
    $to = Get-PartPath $path
    $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($to))
    $from = Open-Shared "$($shell.site.store)/$name" Open Read
    try {
        $copy = [IO.File]::Create($to)
        try { $from.CopyTo($copy) } finally { $copy.Dispose() }
    } finally { $from.Dispose() }
}

function Expand-Pieces($options) {
    $paths = @(foreach ($name in $args) { "$($shell.site.store)/$name" }) + "$($shell.site.incoming)/end"
    Expand-Tar $options $shell.site.here {
        param($sink)
        foreach ($path in $paths) {
            $file = Open-Shared $path Open Read
            # If tar has stopped, it says why.
            try { $file.CopyTo($sink) } catch { return } finally { $file.Dispose() }
        }
    }
}

# The copies are dated now.
function Copy-Afresh($from, $to) {
    $null = [IO.Directory]::CreateDirectory($to)
    foreach ($file in $from.GetFiles()) { [IO.File]::WriteAllBytes("$to/$($file.Name)", [IO.File]::ReadAllBytes($file.FullName)) }
    foreach ($directory in $from.GetDirectories()) { Copy-Afresh $directory "$to/$($directory.Name)" }
}

function Invoke-Link {
    if (!$shell.linker) {
        $shell.linker = if ($onWindows) { Import-Native kernel32.dll @('bool CreateHardLinkW string string IntPtr') }
        else { Import-Native libc @('int link string string') }
    }
    foreach ($name in $args) {
        $from, $to = [IO.Path]::GetFullPath("$($shell.site.store)/$name"), (Get-PartPath ".git/$name")
        $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($to))
        $isLinked = if ($onWindows) { $shell.linker::CreateHardLinkW($to, $from, [IntPtr]::Zero) } else { !$shell.linker::link($from, $to) }
        if (!$isLinked) { [IO.File]::Copy($from, $to) }
    }
}

function Install-Index($commit) {
    $site = $shell.site
    Copy-Record "$($site.key).index" "$($site.key).index"
    if ($commit) { [IO.File]::WriteAllBytes("$($site.here)/.git/index", [IO.File]::ReadAllBytes("$($site.records)/$($site.key).index")) }
    foreach ($path in Get-Records "$($site.key).other*") { [IO.File]::Delete($path) }
}

function Exit-Site { foreach ($path in $shell.site.incoming, $shell.site.former) { Remove-Tree ([IO.Path]::GetFullPath($path)) } }

function Invoke-CheckoutCall($name, $words) {
    $site = $shell.site
    try {
        switch ($name) {
            co_site { Enter-Site @words }
            co_mend { if ([IO.Directory]::Exists($site.work)) { Unlock-Directories ([IO.DirectoryInfo]$site.work) } }
            co_survey { Invoke-SurveySite }
            co_recall_parts { Send-Item parts "$($site.records)/parts"; Send-Item listed $site.former }
            co_recall { Invoke-Recall @words }
            co_list { Send-Entries files $site.work $words[0] }
            co_list_some { Send-Entries files $site.work $words[0] }
            co_clear { Remove-Tree $site.work; Remove-Tree $site.records }
            co_receive { Invoke-Receive @words }
            co_shelve { Invoke-Shelve @words }
            co_drop { foreach ($each in $words) { try { Remove-Entry ([IO.FileInfo]"$($site.store)/$each") } catch { continue } } }
            co_part { Enter-Part @words }
            co_discard { foreach ($path in @($site.here) + @(Get-Records "$($site.key).*")) { Remove-Tree $path } }
            co_erase { foreach ($each in $words) { foreach ($path in Get-PartPath $each) { Remove-Tree $path } } }
            co_prune { foreach ($each in $words) { foreach ($path in Get-PartPath $each) { Invoke-Prune $path } } }
            co_copy { Copy-Stored @words }
            co_unpack { Expand-Pieces @words }
            co_furnish {
                Remove-Tree (Get-PartPath '.git')
                Copy-Afresh ([IO.DirectoryInfo]"$($site.incoming)/$($site.key)") (Get-PartPath '.git')
            }
            co_link { Invoke-Link @words }
            co_index { Install-Index @words }
            co_settle { Copy-Record parts parts; Exit-Site }
            co_end { Exit-Site }
        }
    } catch {
        $cause = Get-Cause $_
        try { Remove-Tree ([IO.Path]::GetFullPath($site.incoming)) } catch { $null }
        Exit-Unpacking $cause
    }
}
