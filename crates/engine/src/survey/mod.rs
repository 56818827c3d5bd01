//! What can be learnt about a repository from its files and history, without running any of it.

pub mod detect;
pub mod folder;
pub mod instructions;
pub mod message;
pub mod naming;
pub mod project;
mod python;
pub mod risk;
pub mod template;
mod workspace;

#[cfg(test)]
mod sample {
    use crate::repo::mirror::Files;

    pub struct Sample(Vec<String>, Vec<String>);

    pub fn files(files: &[(&str, &str)]) -> Sample {
        let (paths, contents) = std::collections::BTreeMap::from_iter(files.iter().copied())
            .into_iter()
            .map(|(path, content)| (path.to_string(), content.to_string()))
            .unzip();
        Sample(paths, contents)
    }

    impl Files for Sample {
        fn paths(&self) -> &[String] {
            &self.0
        }

        fn bytes(&self, path: &str) -> Option<Vec<u8>> {
            self.0.iter().position(|known| known == path).map(|index| self.1[index].clone().into_bytes())
        }
    }
}
