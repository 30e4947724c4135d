//! The lab's controller, with a hook that can be switched on for one submission.

use std::fs::{self, File};
use std::time::Duration;

use crate::lab;
use crate::support::Site;

/// A site's own job_submit.lua, which calls the printed one while the file `on` exists.
const OWN_HOOK: &str = r#"
local hpcshim = dofile("@/hpcshim.lua")
local function while_on(judge)
    return function(...)
        local marker = io.open("@/on")
        if not marker then return slurm.SUCCESS end
        marker:close()
        return judge(...)
    end
end
slurm_job_submit = while_on(hpcshim.submit)
slurm_job_modify = while_on(hpcshim.modify)
"#;

/// The hook and its profile, which belong to root.
pub struct Server(Site);

impl Server {
    pub fn install() -> Self {
        let server = Self(Site::below(lab("LAB_DIR").as_ref()));
        server.set_policy("");
        let site = &server.0;
        site.write("hpcshim.lua", &site.run("hpcshim enforce -p profile.toml").exits(0).stdout);
        replace_hook(&site.fill(OWN_HOOK));
        server
    }

    pub fn set_policy(&self, policy: &str) {
        self.0.write("profile.toml", &format!("preset = 'slurm'\n{policy}"));
    }

    /// Whether `enforce` names nothing in this policy as unable to act.
    pub fn can_enforce(&self, policy: &str) -> bool {
        self.set_policy(policy);
        !self.0.run("hpcshim enforce -p profile.toml").exits(0).stderr.contains("profile.toml:")
    }

    pub fn with_hook<T>(&self, act: impl FnOnce() -> T) -> T {
        self.0.write("on", "");
        let result = act();
        fs::remove_file(self.0.path("on")).unwrap();
        result
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        replace_hook(
            "function slurm_job_submit() return 0 end slurm_job_modify = slurm_job_submit",
        );
    }
}

/// The controller loads the file again only if its time, in whole seconds, is later than before.
fn replace_hook(lua: &str) {
    let path = lab("LAB_PREFIX") + "/etc/job_submit.lua";
    let later = fs::metadata(&path).unwrap().modified().unwrap() + Duration::from_secs(1);
    fs::write(&path, lua).unwrap();
    File::open(&path).unwrap().set_modified(later).unwrap();
}
