package runner

import "syscall"

// dieWithParent ends the command even if Smelt is killed with no chance to do so.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
