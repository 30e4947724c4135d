-- A clamp of the time, and config/policies/gpu-queue-needs-a-gpu.toml, for Slurm's job_submit/lua.

-- luacheck: read globals slurm, globals slurm_job_submit slurm_job_modify

local LONGEST_MINUTES = 7 * 24 * 60
local GPU_FIELDS = { "tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task" }

---@param job table
---@return boolean
local function has_gpu(job)
    for _, field in ipairs(GPU_FIELDS) do
        if string.find(job[field] or "", "gpu") then return true end
    end
    return false
end

---@param job table
---@return integer
function slurm_job_submit(job)
    if job.time_limit ~= slurm.NO_VAL and job.time_limit > LONGEST_MINUTES then
        job.time_limit = LONGEST_MINUTES
        slurm.log_user("The time limit was cut to 7 days.")
    end
    local is_exclusive = job.shared == 0
    if string.find(job.partition or "", "^gpu") and not has_gpu(job) and not is_exclusive then
        slurm.log_user("The gpu queues are for jobs with a GPU.")
        return slurm.ERROR
    end
    return slurm.SUCCESS
end

---@return integer
function slurm_job_modify() return slurm.SUCCESS end
