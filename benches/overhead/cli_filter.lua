-- A clamp of the time, and config/policies/gpu-queue-needs-a-gpu.toml, for Slurm's cli_filter/lua.

local LONGEST_MINUTES = 7 * 24 * 60
local GPU_OPTIONS = { "gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task" }

---Slurm hands a limit over as [days-]hours:minutes:seconds.
---@param limit string|nil
---@return number
local function minutes_of(limit)
    if limit == "UNLIMITED" then return math.huge end
    local days = tonumber(string.match(limit or "", "^(%d+)-")) or 0
    local hours, minutes = string.match(limit or "", "(%d+):(%d+):%d+$")
    return (days * 24 + (tonumber(hours) or 0)) * 60 + (tonumber(minutes) or 0)
end

---@param options table<string, string>
---@return boolean
local function has_gpu(options)
    for _, name in ipairs(GPU_OPTIONS) do
        if options[name] then return true end
    end
    return string.find(options["gres"] or "", "gpu") ~= nil
end

---@param options table<string, string>
---@return integer
function slurm_cli_pre_submit(options)
    if minutes_of(options["time"]) > LONGEST_MINUTES then
        options["time"] = "7-00:00:00"
        slurm.log_info("The time limit was cut to 7 days.")
    end
    if string.find(options["partition"] or "", "^gpu") and not has_gpu(options)
        and options["exclusive"] ~= "exclusive" then
        slurm.log_error("The gpu queues are for jobs with a GPU.")
        return slurm.ERROR
    end
    return slurm.SUCCESS
end

---@return integer
function slurm_cli_setup_defaults() return slurm.SUCCESS end

---@return integer
function slurm_cli_post_submit() return slurm.SUCCESS end
