//! `.netrc`. Its `default` entry is left out, since it would go to any host.

#[derive(Default)]
pub struct Login {
    pub machine: String,
    pub user: String,
    pub password: String,
}

pub fn logins(text: &str) -> Vec<Login> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let split = |line: &str| match line.contains(" \"") {
        true => shlex::split(line).unwrap_or_default(),
        false => line.split_whitespace().map(String::from).collect(),
    };
    let (mut words, mut logins) = (lines.flat_map(split), Vec::<Login>::new());
    while let Some(word) = words.next() {
        match (word.as_str(), logins.last_mut()) {
            ("machine", _) => logins.push(Login { machine: words.next().unwrap_or_default(), ..Login::default() }),
            ("default", _) => logins.push(Login::default()),
            ("login", Some(login)) => login.user = words.next().unwrap_or_default(),
            ("password", Some(login)) => login.password = words.next().unwrap_or_default(),
            _ => {}
        }
    }
    logins
}
