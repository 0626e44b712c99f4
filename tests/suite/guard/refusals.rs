//! What a refusal tells the model.

use crate::harness::{Bench, Run};

const NONE_RAN: &str = "None of the command line ran";
const PART_RAN: &str = "Only this part did not run";

#[test]
fn a_refusal_says_whether_none_of_the_line_ran_or_only_a_part() {
    require!("bash", "python3");
    let agent =
        "import subprocess, sys; exit(subprocess.run(['bash', '-c', sys.argv[1]]).returncode)";
    for (text, said) in [
        ("touch made && rm -r data", NONE_RAN),
        ("touch made && rm -r \"$(cat name)\"; exit $?", PART_RAN),
        // Here the shell becomes its last command.
        ("touch made && rm -r \"$(cat name)\"", PART_RAN),
        ("touch made && env rm -r \"$(cat name)\"", PART_RAN),
        ("touch made && sh -c \"$(cat job)\"", "None of this shell's text ran"),
    ] {
        for backstop in ["off", "on"] {
            let bench = Bench::new();
            bench.write("name", "data");
            bench.write("job", "touch inner; rm -r data");
            bench.write("agent.py", agent);
            let command = ["exec", "--backstop", backstop, "--", "python3", "agent.py", text];
            bench.shim(&command).run().expect_status(126).expect_stderr(said);
            assert_eq!(bench.exists("made"), said != NONE_RAN, "{text}");
            assert!(bench.exists("data/precious") && !bench.exists("inner"), "{text}");
        }
    }
}

#[test]
fn a_refusal_of_inline_code_quotes_that_code() {
    require!("python3");
    let bench = Bench::new();
    let code = "import shutil\nfolder = 'data'\nshutil.rmtree(folder)\n";
    // Short code is shown whole.
    let code = code.to_owned() + &"print('done')\n".repeat(40);
    let done = bench.shim(&["exec", "--", "python3", "-c", &code]).run().expect_status(126);
    let done = done.expect_stderr("In: python3, line 3: shutil.rmtree(folder)");
    assert!(!done.stderr.contains("rm -rf") && bench.exists("data/precious"));
}
