-- Slurm's job_submit.lua, as printed by `hpcshim enforce`. It hands each new job and each change
-- of a job to hpcshim, and applies the answer. The policy is in the profile, not in this file.
--
-- To keep a job_submit.lua of your own, save this file under another name and call it from yours:
--
--     local hpcshim = dofile("/etc/slurm/hpcshim.lua")
--     function slurm_job_submit(job, partitions, uid)
--         -- Your own checks and changes go here.
--         return hpcshim.submit(job, partitions, uid)
--     end
--     function slurm_job_modify(job, record, partitions, uid)
--         -- Your own checks and changes go here.
--         return hpcshim.modify(job, record, partitions, uid)
--     end
--
-- Both calls are needed. Without the second, `scontrol update` is not judged.
--
-- luacheck: read globals slurm, globals slurm_job_submit slurm_job_modify

local COMMAND = "/opt/hpcshim/bin/hpcshim judge slurm /opt/hpcshim/site.toml"
local ACCEPTS_ON_ERROR = false

-- The first item of the question and of the answer. Each item ends with a NUL, which no text in
-- Slurm can hold.
local FORMAT = "hpcshim slurm 1"
-- `hpcshim doctor` submits to this partition. It must see a fault even under `--on-error accept`.
local PROBE_QUEUE = "hpcshim-doctor"

-- A field that a release lacks reads as nil. Do not add `assoc_qos`: reading it for a user without
-- an association crashes slurmctld 24.11.
local FIELDS = {
    "account", "acctg_freq", "alloc_node", "argv", "array_inx", "array_task_cnt", "array_task_id",
    "batch_features", "begin_time", "bitflags", "burst_buffer", "clusters", "comment", "container",
    "contiguous", "core_spec", "cores_per_socket", "cpus_per_task", "cpus_per_tres", "dependency",
    "end_time", "exc_nodes", "extra", "features", "group_id", "het_job_id", "het_job_offset",
    "job_state", "licenses", "mail_type", "mail_user", "max_nodes", "mcs_label", "mem_per_tres",
    "min_cpus", "min_mem_per_cpu", "min_mem_per_node", "min_nodes", "name", "network", "nice",
    "ntasks_per_core", "ntasks_per_node", "ntasks_per_socket", "ntasks_per_tres", "num_tasks",
    "partition", "pn_min_cpus", "pn_min_tmp_disk", "power_flags", "prefer", "priority", "qos",
    "reboot", "req_nodes", "requeue", "reservation", "resv_name", "script", "shared",
    "sockets_per_node", "start_time", "std_err", "std_in", "std_out", "thread_spec",
    "threads_per_core", "time_limit", "time_min", "tres_per_job", "tres_per_node",
    "tres_per_socket", "tres_per_task", "user_id", "wckey", "work_dir",
}

-- Appends the item `KIND.FIELD=VALUE` for each field, and for each element of a list.
local function add_fields(items, kind, source)
    for _, field in ipairs(FIELDS) do
        local value = source[field]
        if type(value) == "table" then
            -- Slurm numbers a list from 0 in a request, and from 1 in a record.
            for index = value[0] and 0 or 1, #value do
                items[#items + 1] = kind .. field .. "=" .. value[index]
            end
        elseif type(value) == "number" then
            items[#items + 1] = kind .. field .. string.format("=%.0f", value)
        elseif value then
            items[#items + 1] = kind .. field .. "=" .. value
        end
    end
end

local function question(job, record, uid)
    local items = { FORMAT, string.format("uid=%.0f", uid) }
    add_fields(items, "job.", job)
    if record then
        add_fields(items, "record.", record)
    end
    return table.concat(items, "\0") .. "\0end\0"
end

-- Runs hpcshim, and returns all that it has printed. io.popen can write to a program or read from
-- it, but not both, so the output comes back in a file. os.tmpname creates that file, and only this
-- account can read or write it.
local function run(job, record, uid)
    local path = os.tmpname()
    local is_done, output = pcall(function()
        local pipe = assert(io.popen("exec " .. COMMAND .. " >>" .. path .. " 2>&1", "w"))
        -- The question is built after popen, so that this work overlaps with hpcshim's start.
        pipe:write(question(job, record, uid))
        pipe:close()
        local file = assert(io.open(path, "rb"))
        local content = file:read("*a")
        file:close()
        return content
    end)
    os.remove(path)
    return is_done and output or error(output, 0)
end

-- Returns the items of the answer: the format, the verdict, the message, pairs of a field and its
-- new value, and `end`. Raises an error if the answer is not complete.
local function ask(job, record, uid)
    local output = run(job, record, uid)

    local first = output:find(FORMAT .. "\0", 1, true)
    local items, start = {}, first
    local stop = first and output:find("\0", start, true)
    while stop do
        items[#items + 1] = output:sub(start, stop - 1)
        start = stop + 1
        stop = output:find("\0", start, true)
    end
    local has_verdict = items[2] == "accept" or items[2] == "refuse"
    if not has_verdict or #items % 2 ~= 0 or items[#items] ~= "end" then
        local cause = not first and output:sub(1, 2000):match("^hpcshim: (.-)\n?$")
        local shown = output:sub(1, 200):gsub("%c", " ")
        error(cause or "no complete answer from " .. COMMAND .. ": " .. shown, 0)
    end
    -- Whatever surrounds the answer was written to standard error.
    local remarks = output:sub(1, first - 1) .. output:sub(start)
    if remarks ~= "" then
        slurm.log_error("%s", remarks)
    end
    return items
end

local function apply(job, record, uid)
    local answer = ask(job, record, uid)
    for index = 4, #answer - 1, 2 do
        job[answer[index]] = answer[index + 1]
    end
    if answer[3] ~= "" then
        slurm.log_user("%s", answer[3])
    end
    if answer[2] == "accept" then
        return slurm.SUCCESS
    end
    -- scrontab and slurmrestd do not show the message, so an administrator must be able to find it.
    slurm.log_info("%s (uid %.0f)", answer[3], uid)
    return slurm.ESLURM_ACCESS_DENIED
end

-- An error must not reach Slurm, because some releases then accept the job and others refuse it.
local function judge(job, record, uid)
    local is_done, result = pcall(apply, job, record, uid)
    if is_done then
        return result
    end
    local message = "hpcshim: " .. tostring(result)
    if ACCEPTS_ON_ERROR and job.partition ~= PROBE_QUEUE then
        slurm.log_error("%s (the job is accepted unchanged)", message)
        return slurm.SUCCESS
    end
    slurm.log_error("%s (the job is refused)", message)
    slurm.log_user("%s", message)
    return slurm.ERROR
end

local hpcshim = {}

function hpcshim.submit(job, _, uid)
    return judge(job, nil, uid)
end

function hpcshim.modify(job, record, _, uid)
    -- root can mend jobs even while hpcshim is out of order.
    return uid == 0 and slurm.SUCCESS or judge(job, record, uid)
end

slurm_job_submit = slurm_job_submit or hpcshim.submit
slurm_job_modify = slurm_job_modify or hpcshim.modify
return hpcshim
